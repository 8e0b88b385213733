_target_: textclf.data.public.newsgroups.Newsgroups
path: null
remove: [headers, footers, quotes]
categories: null
limit: null
train_fraction: 1.0
seed: ${seed}
