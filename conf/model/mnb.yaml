_target_: textclf.models.naive_bayes.Multinomial
alpha: 1.0
