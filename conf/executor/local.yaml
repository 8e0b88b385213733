_target_: textclf.experiment.executors.Local
workers: null   # one a core
