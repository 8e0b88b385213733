defaults: [tfidf, _self_]
weighting: binary
