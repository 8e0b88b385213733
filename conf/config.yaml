defaults:
  - _self_
  - dataset: sample
  # These three come before the model, so that a model's file can choose others.
  - vectorizer: tfidf
  - selector: none
  - optimizer: auto
  - model: logreg
  - executor: local
  - sweep: null

cv:
  folds: 5          # 0 skips cross-validation, and with it calibration
  repeats: 1        # deal the folds this many times, and average
  near_duplicates: together   # or apart: only exact repeats stay together; or ignore
seed: 0
metric: null        # what picks a winner: accuracy; f1_macro for multi-label; mae or rmse with an order
calibrate: true
decision:
  by: model         # its own label; or probability, the most probable class after calibration
  positive: null    # the class that a precision or a recall is for
  precision: null   # with no positive class, abstain on less reliable rows
  recall: null
  costs: {}         # such as {false_positive:10,false_negative:1,abstain:0.5}
output: null        # also save the model to this folder
tracking:
  experiment: null  # by default MLflow's active one, or else textclf
  name: null        # of the run or sweep; by default from its settings
  note: null        # shown on the run's page, as Markdown
  tags: {}          # +tracking.tags.team=support
  save_all: false   # a report and a model for every trial of a sweep, not only the winner
  resume: true
  include_encoder: true   # in the saved model, so that it predicts with no network

hydra:
  output_subdir: null
  help:
    app_name: textclf
    template: |
      Train and cross-validate a text classifier, and log the run to MLflow.

        python train.py model=mnb vectorizer=tfidf
        python train.py dataset=file dataset.path=tickets.csv model=auto
        python train.py -m dataset=newsgroups model.C=0.1,1,10
        python sweep.py sweep=models

      == Groups: choose with group=option ==

      $APP_CONFIG_GROUPS
      == Settings for these choices: change with key=value ==

      $CONFIG
      --hydra-help lists Hydra's own flags. docs/reference.md explains every setting.
