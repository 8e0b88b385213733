_target_: textclf.models.logreg.LogisticRegression
C: 1.0
penalty: l2          # l1, elasticnet or none
l1_ratio: 0.5        # for elasticnet
multiclass: softmax  # or ovr
class_weight: null   # balanced, or by class: {spam: 10}
