_target_: textclf.features.selectors.univariate.ZScore
k: 100
against: label   # or rating, for IMDB
