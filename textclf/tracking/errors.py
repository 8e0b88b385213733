"""MLflow's errors, as one message that names the cause and hides the password."""

from textclf.base.errors import TextclfError
from textclf.tracking.location import chosen_uri, default_folder, shown_uri, without_secrets

_ADVICE = {
    401: "The server wants a sign-in that it accepts (401): check MLFLOW_TRACKING_USERNAME and "
    "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.",
    403: "This user lacks the permission (403): ask for it, or choose another tracking.experiment.",
}


class TrackingError(TextclfError):
    """The MLflow store cannot be read or written."""


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind an MLflow error."""
    status = getattr(error, "get_http_status_code", None)
    return int(status()) if status else None


def explain(error: Exception, action: str) -> TrackingError:
    """`action` is what could not be done to the store, such as "log to"."""
    uri = chosen_uri()
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    if isinstance(error, TextclfError):
        return TrackingError(reason)
    reason = _ADVICE.get(status_of(error) or 0, without_secrets(reason, uri)[:400])
    return TrackingError(
        f"Could not {action} {shown_uri(uri) if uri else default_folder()}: {reason}"
    )
