"""What all our web pages share: the style sheet, the templates and the local server."""
