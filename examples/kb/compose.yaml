services:
  billing:
    build: ./billing
    ports:
      - "8443:8443"

  storefront:
    build: ./storefront
    ports:
      - "3000:3000"
    environment:
      BILLING_URL: http://billing:8443
    depends_on:
      - billing
