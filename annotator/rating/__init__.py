"""People at work: links, shares, guidance, answers and the lead's rulings."""
