TEXTS = ["I was charged twice", "where is my parcel", "I forgot my password"]
LABELS = ["billing", "shipping", "account"]
