_target_: textclf.data.files.FileDataset
path: null
test_path: null
validation_path: null   # a fixed set in place of cross-validation
extra_path: null        # rows that only train, and are never scored
extra_weight: null      # of each of those beside a training row: 1, or with model=auto chosen by CV
unlabelled_path: null   # texts with no label, for self-training
descriptions: null      # a table of label and description
text: text             # a name, a position from 0, or a list of them
label: label           # or a list of columns: yes/no for each label, or each with a label
votes: null            # in place of the label: several labels a row, or a count column for each class
order: null            # the classes from low to high, or numeric for labels that are numbers
features: []           # other columns that the model reads: numbers, categories and dates
categorical: []        # those of them that look like numbers and are codes
label_separator: null
keep_label_case: false
missing_labels: []      # labels that stand for no label, such as [NULL]
row_per_label: false    # a text with several labels has a row for each
weight: null
slices: []             # columns by whose values the scores are also given
group: null
time: null
test_from: null         # with a time: rows from this time on are the test set
# Each of these is worked out from the file when it is null.
time_format: null
format: null
header: null
encoding: null
separator: null
quote: null
escape: null
sheet: null
test_sheet: null   # of test_path, or else of the same workbook
sharded: auto      # whether the corpus stays in parts; auto does so if it would not fit in memory
limit: null
train_fraction: 1.0
seed: ${seed}
