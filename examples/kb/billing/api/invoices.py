"""Invoices: what a customer owes."""

from billing import ledger
from fastapi import APIRouter

router = APIRouter()


@router.post("/v1/invoices")
def create_invoice(customer_id: str, amount: int, currency: str = "RUB") -> dict:
    """Issue an invoice. The amount is in kopecks, and payment is due in 14 days."""
    return ledger.add_invoice(customer_id, amount, currency, due_days=14)


@router.get("/v1/invoices/{invoice_id}")
def get_invoice(invoice_id: str) -> dict:
    """Return one invoice with its status: open, paid or void."""
    return ledger.invoice(invoice_id)


@router.post("/v1/invoices/{invoice_id}/void")
def void_invoice(invoice_id: str, reason: str) -> dict:
    """Cancel an unpaid invoice. A paid one needs a refund instead."""
    return ledger.void(invoice_id, reason)
