"""The API's routes: each reads its own kind of request and writes its own kind of reply."""
