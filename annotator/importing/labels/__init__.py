"""People's labels: our labels file and worksheet, and the exports of labelling tools."""
