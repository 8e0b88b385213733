_target_: textclf.models.naive_bayes.Bernoulli
alpha: 1.0
