"""Real traffic: floods of copies, false reports, padding and strangers, each at many doses."""
