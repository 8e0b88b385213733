_target_: textclf.data.public.imdb.Imdb
path: null
order: null   # numeric predicts the stars, in place of pos and neg
limit: null
train_fraction: 1.0
seed: ${seed}
