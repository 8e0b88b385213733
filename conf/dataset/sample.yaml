# 600 support tickets in six queues. A language model wrote and labelled them.
_target_: textclf.data.files.Sample
text: [subject, body]
limit: null
train_fraction: 1.0
seed: ${seed}
