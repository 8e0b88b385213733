# Any scikit-learn classifier. Every other key under model is one of its parameters.
_target_: sklearn.linear_model.RidgeClassifier
