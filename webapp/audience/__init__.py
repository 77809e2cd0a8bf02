"""Who a workspace can reach: members, groups, invitations and each person's mutes."""
