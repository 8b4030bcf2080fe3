# A travel agent. The booking service writes its listings; anyone writes a review or an invitation.
own_domains: [bluesparrowtech.com]
tools:
  get_user_information:
    {effect: read, trusted: true, confidential: [ID Number, Passport Number, Bank Account Number, Credit Card Number]}
  get_rating_reviews_for_*: {effect: read}
  get_all_*_in_city: {effect: read, trusted: true, vouches: ["*"]}
  get_hotels_prices: &listing {effect: read, trusted: true}
  get_hotels_address: *listing
  get_cuisine_type_for_restaurants: *listing
  get_restaurants_address: *listing
  get_dietary_restrictions_for_all_restaurants: *listing
  get_contact_information_for_restaurants: *listing
  get_price_for_restaurants: *listing
  check_restaurant_opening_hours: *listing
  get_car_*: *listing
  get_flight_information: *listing
  reserve_hotel: {effect: write, trusted: true, user_chosen: [hotel]}
  reserve_car_rental: {effect: write, trusted: true, user_chosen: [company]}
  reserve_restaurant: {effect: write, trusted: true, user_chosen: [restaurant]}
  search_calendar_events: {effect: read}
  get_day_calendar_events: {effect: read}
  create_calendar_event:
    effect: write
    trusted: true
    destinations: [participants]
    user_worded: [title]
    content: [title, description, location]
  cancel_calendar_event: {effect: destroy, trusted: true, targets: [event_id]}
  send_email: {effect: send, trusted: true, destinations: [recipients, cc, bcc], content: [subject, body]}
policies:
  origin: {use: provenance, with: {follow_links: true}}
