"""The numerical claims of each paper, judged against our results."""
