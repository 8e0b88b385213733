_target_: textclf.data.public.sentiment140.Sentiment140
path: null
limit: 10000   # null for every row
train_fraction: 1.0
seed: ${seed}
