#include "daemon/user/session/session.h"

#include "proto/message.h"

int session_tell_client(const struct session *session, Acu__SessionMessage message)
{
	return channel_send(session->client, &message.base);
}

int session_refuse(const struct session *session, const GError *error)
{
	return session_tell_client(session,
				   (Acu__SessionMessage)MESSAGE_WITH(ACU__SESSION_MESSAGE, REFUSAL,
								     refusal, error->message));
}
