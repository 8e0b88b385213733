_target_: textclf.experiment.cluster.Dask
address: null   # of a scheduler; null starts a local cluster
workers: null   # for a local cluster; one a core
