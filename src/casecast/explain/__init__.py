"""Why a forecast is what it is: reasons, similar cases and unusual ones."""
