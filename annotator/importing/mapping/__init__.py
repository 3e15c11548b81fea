"""From any format's rows to items, verdicts and labels: columns, `--map` and its advice."""
