grids:
  - vectorizer: [count, binary, tfidf]
    vectorizer.ngram_max: [1, 2]
  - vectorizer: word_char
