const express = require("express");

const BILLING_URL = process.env.BILLING_URL || "http://billing:8443";
const BILLING_TIMEOUT_MS = Number(process.env.BILLING_TIMEOUT_MS || 2500);

const app = express();
app.use(express.json());

// Turns a cart into an order, and has billing issue the invoice for it.
app.post("/checkout", async (request, response) => {
  const { customerId, total } = request.body;
  const query = new URLSearchParams({ customer_id: customerId, amount: total });
  const invoice = await fetch(`${BILLING_URL}/v1/invoices?${query}`, {
    method: "POST",
    signal: AbortSignal.timeout(BILLING_TIMEOUT_MS),
  });
  response.status(invoice.ok ? 201 : 502).json(await invoice.json());
});

app.get("/healthz", (request, response) => response.send("ok"));

app.listen(3000);
