_target_: textclf.models.knn.Knn
k: 15
distance: cosine   # or euclidean
