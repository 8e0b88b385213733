title: Naive Bayes and softmax regression, rerun
about:
  - >-
    This reruns "Classification of Textual Data using Naive Bayes and Softmax Regression"
    (Mills, Wan-Bok-Nale and Nguyen, 2022) on 20 Newsgroups and 10,000 tweets of Sentiment140.
    Accuracy is in percent. A row is marked "Differs" when it is over one point from the
    published figure. No setting was chosen to bring a figure closer.
  - >-
    Sentiment140 has 359 usable test tweets, so a test accuracy there is known only to about
    4 points either way. The study's sample of tweets is not known either.
settings:
  cv.near_duplicates: ignore
  vectorizer.tokenizer: sklearn
  calibrate: false

reasons:
  - &tweets There are only 359 test tweets, and the training sample is another.
  - &subset The study used a smaller training set here, of a size that it does not state.
  - &twofold Published as test accuracy, but it matches two-fold CV.
both: &both [newsgroups, sentiment140]

experiments:
  - title: Class distributions
    grids:
      - {dataset: *both, model: majority}
    show:
      - {kind: classes}
      - {kind: table, name: majority, keys: [dataset, model], scores: [cv/accuracy, test/accuracy]}

  - title: Naive Bayes by features and stop words
    grids:
      - &features {dataset: *both, vectorizer: [count, tfidf], vectorizer.stop_words: [null, english], model: mnb}
      - <<: [&gaussian {model: gnb, model.var_smoothing: 0, model.std_smoothing: 1.0e-9}, *features]
    show:
      - Gaussian naive Bayes adds 1e-9 to each standard deviation, as the study does.
      - kind: chart
        name: naive-bayes
        panels: [dataset]
        series: [model]
        x: [vectorizer, vectorizer.stop_words]
        y: [cv/accuracy]
      - kind: table
        name: naive-bayes
        keys: [dataset, model, vectorizer, vectorizer.stop_words]
        scores: [cv/accuracy, test/accuracy]
        reason: *tweets
        published:
          - [newsgroups, gnb, count, null, test/accuracy, 55.05]
          - [newsgroups, mnb, count, null, test/accuracy, 52, The study gives only a rough figure.]
          - [newsgroups, mnb, count, english, test/accuracy, 64.76, scikit-learn gives our figure; the study reports its own code as slightly above scikit-learn here.]
          - [sentiment140, gnb, count, null, test/accuracy, 57.38]
          - [sentiment140, mnb, count, null, test/accuracy, 75]
          - [sentiment140, mnb, tfidf, null, test/accuracy, 76.88]

  - title: N-gram ranges
    grids:
      - &ngrams {dataset: *both, vectorizer: count, vectorizer.stop_words: english, vectorizer.ngram_min: [1, 2], vectorizer.ngram_max: [1, 2], cv.folds: 0, model: mnb}
      - <<: [*gaussian, *ngrams]
    show:
      - kind: chart
        name: ngrams
        panels: [dataset]
        series: [model]
        x: [vectorizer.ngram_min, vectorizer.ngram_max]
        y: [test/accuracy]
      - kind: table
        name: ngrams
        keys: [dataset, model, vectorizer.ngram_min, vectorizer.ngram_max]
        scores: [test/accuracy]
        reason: *subset
        published:
          - [newsgroups, gnb, 1, 1, test/accuracy, 42.55]
          - [newsgroups, gnb, 2, 2, test/accuracy, 29.84]
          - [newsgroups, mnb, 1, 1, test/accuracy, 39.79]
          - [newsgroups, mnb, 2, 2, test/accuracy, 10.08]

  - title: Against scikit-learn's naive Bayes
    grids:
      - &news {dataset: newsgroups, vectorizer: count, vectorizer.stop_words: english, model: mnb}
      - <<: [&theirs {model: sklearn, model._target_: sklearn.naive_bayes.MultinomialNB}, *news]
      - &short {dataset: sentiment140, vectorizer: tfidf, model: mnb}
      - <<: [*theirs, *short]
    show:
      - The study found small differences between its own code and scikit-learn's, and gives no figures for them.
      - {kind: table, name: against-scikit-learn, keys: [dataset, vectorizer, model], scores: [cv/accuracy, test/accuracy]}

  - title: Softmax regression by C and solver
    grids:
      - {dataset: *both, model.C: [100, 10, 1, 0.1, 0.01], optimizer: [newton_cg, lbfgs, liblinear], cv.folds: 2}
    show:
      - >-
        The study's Tables 2 and 3 are headed "test accuracy". Table 2 does not match the test
        set, and does match shuffled two-fold cross-validation, so that is what stands beside it
        here. Table 3 also looks like cross-validation, with a number of folds that is not known.
        liblinear solves one-vs-rest with a penalised intercept, a different objective from softmax.
      - {kind: chart, name: c-solver, panels: [dataset], series: [optimizer], x: model.C, log: true, y: [cv/accuracy, test/accuracy]}
      - kind: table
        name: table-2
        where: {dataset: newsgroups}
        keys: [dataset, model.C, optimizer]
        match: [model.C, optimizer]
        scores: [cv/accuracy]
        reason: The study's folds are not known.
        published:
          - [100, newton_cg, cv/accuracy, 71.64]
          - [100, lbfgs, cv/accuracy, 71.59]
          - [100, liblinear, cv/accuracy, 72.28]
          - [10, newton_cg, cv/accuracy, 71.49]
          - [10, lbfgs, cv/accuracy, 71.50]
          - [10, liblinear, cv/accuracy, 72.01]
          - [1, newton_cg, cv/accuracy, 69.26]
          - [1, lbfgs, cv/accuracy, 69.26]
          - [1, liblinear, cv/accuracy, 69.16]
          - [0.1, newton_cg, cv/accuracy, 56.53]
          - [0.1, lbfgs, cv/accuracy, 56.53]
          - [0.1, liblinear, cv/accuracy, 56.51]
          - [0.01, newton_cg, cv/accuracy, 42.93]
          - [0.01, lbfgs, cv/accuracy, 42.93]
          - [0.01, liblinear, cv/accuracy, 44.88]
      - kind: table
        name: table-3
        where: {dataset: sentiment140}
        keys: [dataset, model.C, optimizer]
        match: [model.C, optimizer]
        scores: [cv/accuracy]
        reason: The study's sample of tweets and its number of folds are not known.
        published:
          - [100, newton_cg, cv/accuracy, 72.02]
          - [100, lbfgs, cv/accuracy, 72.01]
          - [100, liblinear, cv/accuracy, 72.02]
          - [10, newton_cg, cv/accuracy, 73.39]
          - [10, lbfgs, cv/accuracy, 73.38]
          - [10, liblinear, cv/accuracy, 73.38]
          - [1, newton_cg, cv/accuracy, 74.00]
          - [1, lbfgs, cv/accuracy, 73.99]
          - [1, liblinear, cv/accuracy, 73.98]
          - [0.1, newton_cg, cv/accuracy, 71.40]
          - [0.1, lbfgs, cv/accuracy, 71.40]
          - [0.1, liblinear, cv/accuracy, 71.44]
          - [0.01, newton_cg, cv/accuracy, 66.57]
          - [0.01, lbfgs, cv/accuracy, 66.57]
          - [0.01, liblinear, cv/accuracy, 67.56]
      - The same runs, refitted and scored on the real test sets.
      - kind: table
        name: c-solver-test
        keys: [dataset, model.C, optimizer]
        scores: [test/accuracy]
        reason: *tweets
        published:
          - [newsgroups, 1, lbfgs, test/accuracy, 67.37]
          - [sentiment140, 1, lbfgs, test/accuracy, 74.09]

  - title: The winners
    show:
      - >-
        Each winner is chosen here by cross-validation. Beside it stands the study's best figure
        for that family, whatever its settings.
      - kind: table
        name: winners-naive-bayes
        from: [Naive Bayes by features and stop words]
        best_of: [dataset]
        keys: [dataset, model, vectorizer, vectorizer.stop_words]
        match: [dataset]
        scores: [cv/accuracy, test/accuracy]
        reason: *tweets
        published:
          - [newsgroups, test/accuracy, 64.76, The study's winner is multinomial naive Bayes on counts without stop words.]
          - [sentiment140, test/accuracy, 76.88]
      - kind: table
        name: winners-softmax
        from: [Softmax regression by C and solver]
        best_of: [dataset]
        keys: [dataset, model.C, optimizer]
        match: [dataset]
        scores: [cv/accuracy, test/accuracy]
        published:
          - [newsgroups, cv/accuracy, 72.28, *twofold]
          - [newsgroups, test/accuracy, 72.28, *twofold]
          - [sentiment140, cv/accuracy, 74.00, The study's sample and folds are not known.]

  - title: Accuracy by the share of training rows
    grids:
      - <<: [&shares {dataset.train_fraction: [0.2, 0.4, 0.6, 0.8, 1.0], cv.folds: 0}, *news]
      - <<: [*shares, *short]
      - {<<: *shares, dataset: newsgroups, model.C: 100, optimizer: liblinear}
      - {<<: *shares, dataset: sentiment140, optimizer: newton_cg}
    show:
      - These are the study's own winners. It shows the result as a figure only.
      - {kind: chart, name: training-share, panels: [dataset], series: [model], x: dataset.train_fraction, y: [test/accuracy]}
      - {kind: table, name: training-share, keys: [dataset, model, dataset.train_fraction], scores: [test/accuracy]}

  - title: Top tf-idf terms of each class
    grids:
      - {dataset: *both, model: mnb, vectorizer.stop_words: english, cv.folds: 0}
    show:
      - >-
        Summed tf-idf, without stop words. On newsgroups the published sums are each about 1
        higher, as they would be if they included naive Bayes's added 1. The tweets are another sample.
      - kind: top_tfidf
        name: top-terms-newsgroups
        where: {dataset: newsgroups}
        published:
          alt.atheism: {god: 16.9}
          comp.graphics: {graphics: 22.3}
          comp.os.ms-windows.misc: {windows: 46.0}
          comp.sys.ibm.pc.hardware: {drive: 24.2}
          comp.sys.mac.hardware: {mac: 25.1}
          comp.windows.x: {window: 27.8}
          misc.forsale: {sale: 24.4}
          rec.autos: {car: 37.7}
          rec.motorcycles: {bike: 31.0}
          rec.sport.baseball: {year: 18.1}
          rec.sport.hockey: {game: 24.9}
          sci.crypt: {key: 36.2}
          sci.electronics: {use: 10.6}
          sci.med: {msg: 14.7}
          sci.space: {space: 33.7}
          soc.religion.christian: {god: 45.9}
          talk.politics.guns: {gun: 25.8}
          talk.politics.mideast: {israel: 30.5}
          talk.politics.misc: {people: 14.5}
          talk.religion.misc: {god: 15.1}
      - kind: top_tfidf
        name: top-terms-sentiment140
        where: {dataset: sentiment140}
        published:
          negative: {just: 76.6, work: 76.1, day: 58.1, like: 56.7, today: 54.6, don: 52.8, going: 51.1, sad: 49.6, really: 49.0, miss: 49.0}
          positive: {good: 84.9, just: 77.0, love: 66.3, thanks: 62.5, day: 61.7, http: 56.1, lol: 54.4, going: 53.6, quot: 53.2, time: 50.1}
