defaults: [tfidf, _self_]
weighting: count
