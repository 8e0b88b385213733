_target_: textclf.data.public.imdb.Imdb
path: null
limit: null
train_fraction: 1.0
seed: ${seed}
