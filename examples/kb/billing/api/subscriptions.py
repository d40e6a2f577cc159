"""Subscriptions: invoices that repeat every month."""

from billing import ledger
from fastapi import APIRouter

router = APIRouter()


@router.post("/v1/subscriptions")
def create_subscription(customer_id: str, plan: str, trial_days: int = 0) -> dict:
    """Subscribe a customer to a plan: start, team or enterprise."""
    return ledger.subscribe(customer_id, plan, trial_days)


@router.patch("/v1/subscriptions/{subscription_id}")
def change_plan(subscription_id: str, plan: str) -> dict:
    """Move to another plan. The difference in price goes on the next invoice."""
    return ledger.change_plan(subscription_id, plan)


@router.delete("/v1/subscriptions/{subscription_id}")
def cancel_subscription(subscription_id: str) -> dict:
    """Stop renewing. The customer keeps access until the paid month ends."""
    return ledger.unsubscribe(subscription_id)
