_target_: textclf.models.naive_bayes.Complement
alpha: 1.0
