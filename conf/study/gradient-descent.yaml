title: Logistic and softmax regression by gradient descent, rerun
about:
  - >-
    This reruns "Binary and Multi-class Classification of Movie Reviews and News Textual Data"
    (Rambarun, Cheung and Chao) on IMDB and four newsgroups. Accuracy is in percent. A row is marked
    "Differs" when it is over one point, or 0.01 of AUROC, from the published figure. No setting
    was chosen to bring a figure closer.
  - >-
    What the study leaves out is filled in as follows. The IMDB rates apply to the mean loss and
    the newsgroup rates to the summed loss. Both thresholds are percentages. A fifth of the
    training rows validate, the features are chosen without them, and descent stops after five
    rises of the validation loss (textclf's default). z-scores are against the
    star rating, and mutual information is on presence. IMDB is tokenised from its text, not
    taken from the archive's bag of words.
settings:
  cv.near_duplicates: ignore
  vectorizer: count
  vectorizer.min_df: 0.01
  vectorizer.max_df: 0.5
  cv.folds: 0

reasons:
  - &k The study does not state its k; this is k=100, Euclidean, on counts.
  - &vocabulary The study's frequency filter leaves 1,170 terms and the same filter here about 1,600, so the chosen terms differ.
  - &split The study's validation rows are not known, and 475 rows give about 3 points either way. Any more is not explained.
  - &random Another random choice of terms.
parts:
  - &reviews {dataset: imdb, selector: zscore, selector.against: rating}
  - &posts {dataset: newsgroups4, vectorizer.tokenizer: sklearn, selector: mi}
  - &descent {model.penalty: none, optimizer: gd}
  - &binary {<<: *descent, optimizer.lr: 0.6, optimizer.max_iter: 1000, optimizer.grad_change: 0.2, optimizer.loss_change: 0.02}
  - &imdb {<<: [*reviews, *binary]}
  - &news {<<: [*posts, *descent], optimizer.reduction: sum, optimizer.lr: 6.0e-4, optimizer.max_iter: 500, optimizer.grad_change: 0.1, optimizer.loss_change: 0.1}
  - &knn {model: knn, model.k: 100, model.distance: euclidean}
  - &shares {dataset.train_fraction: [0.2, 0.4, 0.6, 0.8, 1.0]}
  - &halves {dataset.train_fraction: [0.5, 1.0]}

experiments:
  - title: z-scores and gradient checks
    grids:
      - {<<: *imdb, optimizer.check_gradient: true}
      - {<<: *news, optimizer.check_gradient: true}
    show:
      - {kind: zscores, name: z-scores, where: {dataset: imdb}}
      - >-
        The squared relative difference between the gradient and finite differences. The study
        does not define its figure; either way, both are rounding error.
      - {kind: gradient_checks, name: gradient-checks, published: {imdb: 1.9216e-18, newsgroups4: 1.8408e-11}}

  - title: IMDB by learning rate
    grids:
      - {<<: *imdb, optimizer.lr: [0.2, 0.4, 0.6, 0.8]}
    show:
      - {kind: curves, name: imdb-rate-curves, series: [optimizer.lr]}
      - {kind: roc, name: imdb-rate-roc, series: [optimizer.lr]}
      - kind: table
        name: imdb-rate
        keys: [optimizer.lr]
        scores: [test/auroc]
        stops: true
        published:
          - [0.2, test/auroc, null, {note: "Published, with thresholds that are not stated: 918 iterations, loss_change."}]
          - [0.4, test/auroc, null, {note: "Published: 663 iterations, loss_change."}]
          - [0.6, test/auroc, 0.903, {note: "Published: 539 iterations, loss_change."}]

  - title: IMDB by stopping threshold
    grids:
      - {<<: *imdb, optimizer.grad_change: [0.1, 0.2, 0.5, 1.0], optimizer.loss_change: 0}
      - {<<: *imdb, optimizer.grad_change: 0, optimizer.loss_change: [0.01, 0.02, 0.1, 0.5]}
    show:
      - One rule is on at a time. The study shows these as figures only.
      - {kind: curves, name: imdb-gradient-curves, where: {optimizer.loss_change: 0}, series: [optimizer.grad_change]}
      - {kind: roc, name: imdb-gradient-roc, where: {optimizer.loss_change: 0}, series: [optimizer.grad_change]}
      - {kind: curves, name: imdb-loss-curves, where: {optimizer.grad_change: 0}, series: [optimizer.loss_change]}
      - {kind: roc, name: imdb-loss-roc, where: {optimizer.grad_change: 0}, series: [optimizer.loss_change]}
      - {kind: table, name: imdb-thresholds, keys: [optimizer.grad_change, optimizer.loss_change], scores: [test/auroc], stops: true}

  - title: IMDB, regression against KNN
    grids:
      - {<<: [*shares, *imdb]}
      - {<<: [*shares, *knn, *reviews]}
    show:
      - {kind: roc, name: imdb-knn-roc, where: {dataset.train_fraction: 1}, series: [model]}
      - {kind: chart, name: imdb-knn, series: [model], x: dataset.train_fraction, y: [test/auroc, time/fit+time/predict]}
      - kind: table
        name: imdb-knn
        keys: [model, dataset.train_fraction]
        scores: [test/auroc]
        reason: *k
        published:
          - [logreg, 1, test/auroc, 0.903]
          - [knn, 1, test/auroc, 0.87]

  - title: IMDB, LASSO against z-scores
    grids:
      - *imdb
      - {<<: *imdb, selector: lasso, selector.k: 94, optimizer.lr: [0.2, 0.4, 0.6]}
    show:
      - {kind: roc, name: lasso-roc, series: [selector, optimizer.lr]}
      - kind: table
        name: lasso
        keys: [selector, optimizer.lr]
        scores: [test/auroc]
        reason: The study's penalty and scaling are not stated, and its weak LASSO result does not recur.
        published:
          - [zscore, 0.6, test/auroc, 0.903]
          - [lasso, 0.6, test/auroc, 0.77]
      - The study describes the overlap as small.
      - {kind: overlap, name: lasso-overlap}

  - title: IMDB feature variants
    grids:
      - {<<: [*halves, *imdb], selector.k: [100, 300, 50, 10]}
      - {<<: [*halves, *imdb], vectorizer.standardize: true}
      - {<<: [*halves, *imdb], vectorizer: binary}
      - {<<: [*halves, *binary], dataset: imdb, selector: random}
    show:
      - kind: table
        name: imdb-variants
        keys: &variant [vectorizer, vectorizer.standardize, selector, selector.k, dataset.train_fraction]
        scores: [test/auroc]
        stops: true
        published:
          - [count, false, zscore, 100, 0.5, test/auroc, 0.901]
          - [count, false, zscore, 100, 1, test/auroc, 0.903]
          - [count, true, zscore, 100, 0.5, test/auroc, 0.907]
          - [count, true, zscore, 100, 1, test/auroc, 0.907]
          - [binary, false, zscore, 100, 0.5, test/auroc, 0.897]
          - [binary, false, zscore, 100, 1, test/auroc, 0.898]
          - [count, false, zscore, 300, 0.5, test/auroc, 0.926]
          - [count, false, zscore, 300, 1, test/auroc, 0.927]
          - [count, false, zscore, 50, 0.5, test/auroc, 0.88]
          - [count, false, zscore, 50, 1, test/auroc, 0.882]
          - [count, false, zscore, 10, 0.5, test/auroc, 0.804]
          - [count, false, zscore, 10, 1, test/auroc, 0.804]
          - [count, false, random, 100, 0.5, test/auroc, 0.692, *random]
          - [count, false, random, 100, 1, test/auroc, 0.695, *random]

  - title: Newsgroups by learning rate
    grids:
      - {<<: *news, optimizer.lr: [5.0e-4, 6.0e-4, 7.0e-4, 9.0e-4, 1.2e-3]}
    show:
      - {kind: curves, name: news-rate-curves, series: [optimizer.lr]}
      - kind: table
        name: news-rate
        keys: [optimizer.lr]
        scores: [val/accuracy, test/accuracy]
        stops: true
        reason: *vocabulary
        published:
          - [5.0e-4, val/accuracy, 87.18, *split, {note: "Published: 428 iterations, loss_change."}]
          - [6.0e-4, val/accuracy, 87.61, *split, {note: "Published: 422 iterations, loss_change."}]
          - [7.0e-4, val/accuracy, 87.39, *split, {note: "Published: 417 iterations, loss_change."}]
          - [6.0e-4, test/accuracy, 81.6]

  - title: Newsgroups by stopping threshold
    grids:
      - {<<: *news, optimizer.grad_change: [0.1, 0.15, 0.2, 0.25, 0.3], optimizer.loss_change: 0.05, optimizer.patience: 500}
      - {<<: *news, optimizer.grad_change: 0.25, optimizer.loss_change: [0.1, 0.15, 0.2], optimizer.patience: 500}
    show:
      - >-
        The study does not say where the other threshold stood. Its two tables share one row,
        which puts them at 0.25 for the gradient and 0.05 for the loss. The validation rule is
        off here, so that only a threshold ends a run.
      - {kind: curves, name: news-threshold-curves, series: [optimizer.grad_change, optimizer.loss_change]}
      - kind: table
        name: news-thresholds
        keys: [optimizer.grad_change, optimizer.loss_change]
        scores: [val/accuracy]
        stops: true
        published:
          - [0.1, 0.05, val/accuracy, 87.61, *split, {note: "Published: 422 iterations, loss_change."}]
          - [0.15, 0.05, val/accuracy, 87.61, *split, {note: "Published: 422 iterations, loss_change."}]
          - [0.2, 0.05, val/accuracy, 87.18, *split, {note: "Published: 325 iterations, grad_change."}]
          - [0.25, 0.05, val/accuracy, 86.76, *split, {note: "Published: 261 iterations, grad_change."}]
          - [0.3, 0.05, val/accuracy, 86.13, *split, {note: "Published: 219 iterations, grad_change."}]
          - [0.25, 0.1, val/accuracy, 86.13, *split, {note: "Published: 222 iterations, loss_change."}]
          - [0.25, 0.15, val/accuracy, 84.87, *split, {note: "Published: 154 iterations, loss_change."}]
          - [0.25, 0.2, val/accuracy, 85.29, *split, {note: "Published: 119 iterations, loss_change."}]

  - title: Newsgroups, regression against KNN
    grids:
      - {<<: [*shares, *news]}
      - {<<: [*shares, *knn, *posts]}
    show:
      - {kind: chart, name: news-knn, series: [model], x: dataset.train_fraction, y: [test/accuracy, time/fit+time/predict]}
      - kind: table
        name: news-knn
        keys: [model, dataset.train_fraction]
        scores: [test/accuracy]
        reason: *vocabulary
        published:
          - [logreg, 1, test/accuracy, 81.6]
          - [knn, 1, test/accuracy, 69.0, *k]
      - {kind: weights, name: top-weights, where: {model: logreg, dataset.train_fraction: 1}}

  - title: Newsgroups feature variants
    grids:
      - {<<: [*halves, *news], selector.k: [100, 20, 200]}
      - {<<: [*halves, *news], vectorizer.standardize: true}
      - {<<: [*halves, *news], vectorizer: binary}
      - {<<: [*halves, *news], selector: random, selector.k: 200}
    show:
      - kind: table
        name: news-variants
        keys: *variant
        scores: [test/accuracy]
        stops: true
        reason: *vocabulary
        published:
          - [count, false, mi, 100, 0.5, test/accuracy, 80.0]
          - [count, false, mi, 100, 1, test/accuracy, 81.6]
          - [count, true, mi, 100, 0.5, test/accuracy, 80.0]
          - [count, true, mi, 100, 1, test/accuracy, 81.6]
          - [binary, false, mi, 100, 0.5, test/accuracy, 81.0]
          - [binary, false, mi, 100, 1, test/accuracy, 82.4]
          - [count, false, mi, 20, 0.5, test/accuracy, 79.5]
          - [count, false, mi, 20, 1, test/accuracy, 75.7]
          - [count, false, mi, 200, 0.5, test/accuracy, 79.0]
          - [count, false, mi, 200, 1, test/accuracy, 79.8]
          - [count, false, random, 200, 0.5, test/accuracy, 58.7, *random]
          - [count, false, random, 200, 1, test/accuracy, 59.7, *random]
