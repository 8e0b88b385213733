from pathlib import Path

from tests.helpers import (
    read_csv,
    tickets,
    write_csv,
)


def test_audit_finds_what_was_planted(command):
    texts, labels = tickets()
    rows = [
        (f"{text} autotagged" if label == "sales" else text, label)
        for text, label in zip(texts, labels, strict=True)
    ]
    long = max(range(600), key=lambda row: len(texts[row]))
    planted = [
        (rows[1][0].upper(), "billing"),
        (f"{rows[long][0]} thanks", labels[long]),
        ("", "sales"),
        ("=1+1 password login reset, locked out of my account", "shipping"),
    ]
    write_csv("data.csv", [("body", "queue"), *rows, *planted])
    write_csv("test.csv", [("body", "queue"), rows[5], ("fresh", "sales")])
    code, output, _ = command(
        "audit",
        "data.csv",
        "--text",
        "body",
        "--label",
        "queue",
        "--test",
        "test.csv",
        "-o",
        "a.html",
    )
    assert code == 0 and "autotagged" in output and Path("a.html").exists()
    assert "3 602" in [row["rows"] for row in read_csv("a-conflicts.csv")]
    assert (str(long + 2), "603") in [
        (row["row"], row["other row"]) for row in read_csv("a-near-duplicates.csv")
    ]
    assert [(row["test row"], row["training row"]) for row in read_csv("a-overlap.csv")] == [
        ("2", "7")
    ]
    assert read_csv("a-dropped.csv")[0]["row"] == "604"
    suspect = next(row for row in read_csv("a-suspects.csv")[:3] if row["row"] == "605")
    assert suspect["suggested"] == "account" and suspect["text"].startswith("'=")
    assert "--text body" in command("audit", "data.csv")[2]
