"""Small problems that the optimizers' tests share."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from tests.helpers import one_hot, tickets
from textclf.kernels.sparse import Sparse
from textclf.optim.objective.design import Design
from textclf.optim.objective.problem import Problem

TFIDF = TfidfVectorizer().fit_transform(tickets()[0])
COUNTS = CountVectorizer(min_df=10).fit_transform(tickets()[0]).astype(float)
QUEUES = np.array(tickets()[1])
LABELS = {"softmax": QUEUES, "binary": QUEUES == "billing"}


def problem(loss, center=None):
    design = Design(Sparse.from_scipy(COUNTS), center)
    return Problem(design, one_hot(QUEUES), loss, np.linspace(0.5, 2, 600), l2=0.3, exclusive=True)


def objective_of(solution):
    weights = solution.weights.astype(float)
    return solution.problem.at(weights).data_loss + solution.problem.penalty(weights)
