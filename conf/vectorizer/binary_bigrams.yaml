defaults: [binary, _self_]
ngram_max: 2
