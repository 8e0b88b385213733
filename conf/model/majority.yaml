_target_: textclf.models.majority.Majority
