# @package _global_
model:
  budget: 60          # seconds, for the whole run
  embeddings: false   # true downloads a sentence encoder, and needs the embed extra
  encoder: null       # one encoder in place of the defaults: a hub model, a folder, or an ONNX file in either
  cascade: true       # ask the encoder only about the rows that the n-grams are unsure of, where that loses next to nothing
  candidates: null    # a run's logged list rebuilds its blend, whatever the budget

# A blend gains nothing from the last digits of each member's optimum.
portfolio_tol: 3.0e-3
# For an encoder that would take too long, the mildest first.
portfolio_savings:
  256_tokens: {vectorizer.max_tokens: 256}
  fewer_landmarks: {vectorizer.max_tokens: 256, model.rank: 2500}
  unsure: {vectorizer.max_tokens: 256}   # and only as many of the rows as there is time for
  128_tokens: {vectorizer.max_tokens: 128}
  6_layers: {vectorizer.max_tokens: 128, vectorizer.depth: 6}
# In order of expected gain a second. Neighbours that share a vectorizer share its features.
# `when` keeps an entry for data with few_rows (at most 30 a class), few_labels, many_labels (over 500), two_classes,
# several_fields or ordered. On data of the kind that `urgent` names, an entry comes second, and may take all the time that is left.
portfolio:
  tree_bigrams:
    <<: &tree {model: tree, model.C: 0.7, tune: model.C, when: many_labels}
    vectorizer: tfidf_bigrams
  tree_chars: {<<: *tree, vectorizer: word_char, model.trees: 6, model.prune: 0.05}
  tree_words: {<<: *tree, vectorizer: tfidf, model.leaf_size: 768, model.trees: 2, model.prune: 0.03}
  knn_chars: {vectorizer: word_char, model: knn, model.k: 20, when: many_labels}
  ridge_bigrams:
    <<: &ridge {model: ridge, model.alpha: 1.0, model.tol: 1.0e-3, tune: model.alpha, vectorizer.sublinear_tf: true, when: ordered}
    vectorizer: tfidf
    vectorizer.ngram_max: 2
  ridge_fields: {<<: *ridge, vectorizer: tfidf, vectorizer.ngram_max: 2, vectorizer.fields: separate, when: [ordered, several_fields]}
  ridge_chars: {<<: *ridge, vectorizer: word_char}
  cnb_words:
    <<: &words {vectorizer: tfidf, vectorizer.sublinear_tf: true, when: few_labels}
    model: cnb
    model.alpha: 0.3
    tune: model.alpha
  logreg_words: {<<: *words, model: logreg, model.C: 10.0, tune: model.C}
  mnb_words: {<<: *words, model: mnb, model.alpha: 0.02, tune: model.alpha}
  svm_words: {<<: *words, model: svm, model.C: 0.3, tune: model.C}
  nbsvm_bigrams:
    <<: &nbsvm {model: nbsvm, model.C: 1.0, tune: model.C, when: few_labels}
    vectorizer: binary_bigrams
    urgent: two_classes
  cnb_bigrams:
    <<: &bigrams {vectorizer: tfidf, vectorizer.sublinear_tf: true, vectorizer.ngram_max: 2, when: few_labels}
    model: cnb
    model.alpha: 0.1
    tune: model.alpha
  svm_bigrams: {<<: *bigrams, model: svm, model.C: 1.0, tune: model.C}
  mnb_bigrams: {<<: *bigrams, model: mnb, model.alpha: 0.01, tune: model.alpha}
  logreg_fields:
    <<: &fields {vectorizer: tfidf, vectorizer.sublinear_tf: true, vectorizer.ngram_max: 2, vectorizer.fields: separate, when: [few_labels, several_fields]}
    model: logreg
    model.C: 10.0
    tune: model.C
  cnb_fields: {<<: *fields, model: cnb, model.alpha: 0.1, tune: model.alpha}
  kernel_embedding: &kernel {vectorizer: embedding, model: kernel}
  kernel_last_layer: {<<: *kernel, vectorizer.inner_weight: 0, when: few_rows}
  kernel_second: {<<: *kernel, vectorizer.model: second}
  kernel_second_last_layer: {<<: *kernel, vectorizer.model: second, vectorizer.inner_weight: 0, when: few_rows}
  logreg_chars:
    <<: &chars {vectorizer: word_char, vectorizer.min_df: 1, when: few_labels}
    model: logreg
    model.C: 20.0
    tune: model.C
  cnb_chars: {<<: *chars, model: cnb, model.alpha: 0.1, tune: model.alpha}
  mnb_chars: {<<: *chars, model: mnb, model.alpha: 0.01, tune: model.alpha}
  svm_chars: {<<: *chars, model: svm, model.C: 0.5, tune: model.C}
  logreg_embedding: {vectorizer: embedding, model: logreg, model.C: 30.0, tune: model.C, when: few_labels}
  knn_embedding: {vectorizer: embedding, model: knn, model.k: 10, vectorizer.inner_weight: 0}
  nbsvm_words: {<<: *nbsvm, vectorizer: binary, model.C: 0.3}
  nbsvm_trigrams: {<<: *nbsvm, vectorizer: binary, vectorizer.ngram_max: 3}
  nbsvm_plain: {<<: *nbsvm, vectorizer: binary_bigrams, model.normalize: false, model.beta: 0.25}
  nbsvm_chars: {<<: *nbsvm, vectorizer: word_char, vectorizer.weighting: binary}
