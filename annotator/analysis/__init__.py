"""Works out what the labels show: rates, trust, notices, the next step, and the gates."""
