"""What runs inside Locust. Importing its modules patches the process with gevent: only locustfile.py may."""
