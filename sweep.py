"""The same as `textclf sweep`. Try: python sweep.py --help"""

from textclf.cli.main import main

if __name__ == "__main__":
    main("sweep")
