"""Payments: money taken from a card."""

from billing import acquirer, ledger
from fastapi import APIRouter

router = APIRouter()


@router.post("/v1/payments")
def create_payment(invoice_id: str, card_token: str) -> dict:
    """Put the invoice's amount on hold on a card. A declined card gives ERR_4017."""
    return acquirer.hold(ledger.invoice(invoice_id), card_token)


@router.post("/v1/payments/{payment_id}/capture")
def capture_payment(payment_id: str) -> dict:
    """Take the money on hold. A hold that is not captured lapses after 7 days."""
    return acquirer.capture(payment_id)


@router.get("/v1/payments")
def list_payments(customer_id: str, limit: int = 50) -> list[dict]:
    """List a customer's payments, newest first."""
    return ledger.payments(customer_id, limit)
