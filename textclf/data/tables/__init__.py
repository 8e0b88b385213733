"""The one reader of users' files, behind training, audit, predict and evaluate."""
