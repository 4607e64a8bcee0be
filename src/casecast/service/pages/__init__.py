"""The pages for people. They show what `Monitor` says, and change things only through the API."""
