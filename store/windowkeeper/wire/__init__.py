"""Model calls as HTTP requests: what the proxy and the in-process clients share."""
