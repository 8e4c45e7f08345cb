"""From verdicts on single windows to one episode for each fault."""
