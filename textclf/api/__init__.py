"""textclf.train, textclf.load and textclf.TextClassifier."""
