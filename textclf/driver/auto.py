from textclf.models.base import Model


class AutoModel(Model):
    pass


def find_blend(*a): ...
