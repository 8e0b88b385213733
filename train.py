"""The same as `textclf train`. Try: python train.py --help"""

from textclf.cli.main import main

if __name__ == "__main__":
    main("train")
