defaults: [imdb, _self_]
_target_: textclf.data.public.imdb.ImdbBagOfWords
tokenizer: spaces
