apiVersion: demo.allpods.dev/v1
kind: Website
metadata:
  name: shop
spec:
  replicas: 2
  image: localhost/allpods-testapp:dev
  greeting: Welcome
