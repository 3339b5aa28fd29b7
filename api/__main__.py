"""`python -m rhosim`."""

from rhosim.cli import main

if __name__ == "__main__":
    main()
