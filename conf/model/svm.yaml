_target_: textclf.models.svm.Svm
C: 1.0
loss: squared_hinge  # or hinge
penalty: l2          # or l1
class_weight: null   # balanced, or by class: {spam: 10}
