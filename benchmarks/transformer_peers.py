"""The PyTorch side of the encoder suites. Each peer prints one number."""

import csv
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import torch


def read(path: str) -> tuple[list[str], list[str]]:
    with Path(path).open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    return [row[0] for row in rows], [row[1] for row in rows]


def fine_tune(train: str, test: str) -> float:
    """DistilBERT: three epochs, batches of 16 padded to their longest, a falling rate of 5e-5."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    torch.manual_seed(0)
    (texts, labels), (test_texts, test_labels) = read(train), read(test)
    classes, codes = np.unique(labels, return_inverse=True)
    name = "distilbert/distilbert-base-uncased"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=len(classes))
    batches = [rows for _ in range(3) for rows in torch.randperm(len(texts)).split(16)]
    optimizer = torch.optim.AdamW(model.parameters(), 5e-5, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    model.train()
    for rows in batches:
        inputs = tokenizer([texts[row] for row in rows], padding=True, return_tensors="pt")
        model(**inputs, labels=torch.tensor(codes)[rows]).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    with torch.inference_mode():
        logits = model.eval()(**tokenizer(test_texts, padding=True, return_tensors="pt")).logits
    return float(np.mean(classes[logits.argmax(1)] == test_labels))


def setfit(train: str, test: str) -> float:
    """With MiniLM, the fastest of its usual encoders, and 20 iterations of pairs."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    (texts, labels), (test_texts, test_labels) = read(train), read(test)
    classes, codes = np.unique(labels, return_inverse=True)
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, num_iterations=20, save_strategy="no", report_to="none", show_progress_bar=False
        )
        rows = Dataset.from_dict({"text": texts, "label": codes})
        Trainer(model, arguments, train_dataset=rows).train()
    return float(np.mean(classes[np.asarray(model.predict(test_texts))] == test_labels))


def embed(path: str, output: str) -> float:
    """The seconds that sentence-transformers takes, once the model is loaded."""
    from sentence_transformers import SentenceTransformer

    model, texts = SentenceTransformer("intfloat/e5-small-v2", device="cpu"), read(path)[0]
    model.encode(texts[:2])
    began = time.perf_counter()
    vectors = model.encode(texts, prompt="query: ")
    seconds = time.perf_counter() - began
    np.save(output, vectors)
    return seconds


if __name__ == "__main__":
    peer = {"fine_tune": fine_tune, "setfit": setfit, "embed": embed}[sys.argv[1]]
    print(f"\n{peer(*sys.argv[2:])}")
