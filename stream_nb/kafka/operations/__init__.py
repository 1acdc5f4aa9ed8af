"""What an operator does to an app from outside: look at it, replay its errors, or delete it."""
